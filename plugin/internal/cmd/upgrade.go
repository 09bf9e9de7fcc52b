package cmd

import "github.com/spf13/cobra"

func newUpgrade(_ *plugin) *cobra.Command { return &cobra.Command{Use: "upgrade"} }
