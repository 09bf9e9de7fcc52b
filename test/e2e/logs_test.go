package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"k8s.io/klog/v2"
)

// jsonLogs is the argument that waitLogged needs of the server.
const jsonLogs = "--logging-format=json"

// waitLogged waits until the server has logged a message with the keys of the story's Cluster and of a Machine.
func (s *story) waitLogged(message, machine string) {
	s.t.Helper()
	type entry struct {
		Msg              string
		Cluster, Machine klog.ObjectRef
	}
	want := entry{message, klog.KRef(s.cluster.Namespace, s.cluster.Name), klog.KRef(s.cluster.Namespace, machine)}
	s.eventually("the server has logged it", func(context.Context) error {
		log, err := os.ReadFile(s.at.server.LogPath)
		if err != nil {
			return err
		}
		for line := range bytes.Lines(log) {
			if got := (entry{}); json.Unmarshal(line, &got) == nil && got == want {
				return nil
			}
		}
		return fmt.Errorf("%s has no line with %+v", s.at.server.LogPath, want)
	})
}
