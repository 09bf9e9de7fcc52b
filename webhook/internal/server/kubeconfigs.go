package server

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// inlineKubeconfigs reads kubeconfig Secrets, and refuses one that names a file. A namespace's owner may
// write them, and with a tokenFile would have the server send its own token to a host of their choice.
type inlineKubeconfigs struct{ client.Reader }

func (k inlineKubeconfigs) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if err := k.Reader.Get(ctx, key, object, options...); err != nil {
		return err
	}
	if s, ok := object.(*corev1.Secret); ok {
		if err := requireInline(s.Data[secret.KubeconfigDataName]); err != nil {
			return fmt.Errorf("refusing the kubeconfig in Secret %s: %w", key, err)
		}
	}
	return nil
}

func requireInline(kubeconfig []byte) error {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return errors.New("it can't be parsed") // The parser's words may quote the Secret.
	}
	for _, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return errors.New("it names a file in certificate-authority; use certificate-authority-data")
		}
	}
	for _, user := range config.AuthInfos {
		switch {
		case user.TokenFile != "":
			return errors.New("it names a file in tokenFile; use token")
		case user.ClientCertificate != "":
			return errors.New("it names a file in client-certificate; use client-certificate-data")
		case user.ClientKey != "":
			return errors.New("it names a file in client-key; use client-key-data")
		}
	}
	return nil
}
