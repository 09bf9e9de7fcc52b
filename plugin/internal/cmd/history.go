package cmd

import "github.com/spf13/cobra"

func newHistory(_ *plugin) *cobra.Command { return &cobra.Command{Use: "history"} }
