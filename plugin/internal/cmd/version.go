package cmd

import "github.com/spf13/cobra"

func newVersion(_ *plugin) *cobra.Command { return &cobra.Command{Use: "version"} }
