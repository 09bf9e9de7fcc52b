package cmd

import "github.com/spf13/cobra"

func newInstall(_ *plugin) *cobra.Command { return &cobra.Command{Use: "install"} }
