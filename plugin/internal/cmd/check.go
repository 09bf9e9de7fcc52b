package cmd

import "github.com/spf13/cobra"

func newCheck(_ *plugin) *cobra.Command { return &cobra.Command{Use: "check"} }
