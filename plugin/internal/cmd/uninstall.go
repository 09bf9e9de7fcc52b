package cmd

import "github.com/spf13/cobra"

func newUninstall(_ *plugin) *cobra.Command { return &cobra.Command{Use: "uninstall"} }
