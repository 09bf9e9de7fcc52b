package cmd

import "github.com/spf13/cobra"

func newWait(_ *plugin) *cobra.Command { return &cobra.Command{Use: "wait"} }
