package cmd

import "github.com/spf13/cobra"

func newDoctor(_ *plugin) *cobra.Command { return &cobra.Command{Use: "doctor"} }
