// Package kubeconfig reads the kubeconfig of a Cluster's Secret, which is the text of whoever owns the namespace.
package kubeconfig

import (
	"errors"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// LoadInline parses a kubeconfig, and refuses one that would have its reader run a program or read
// a file. With a tokenFile, say, the reader would send its own token to a host of the author's choice.
func LoadInline(text []byte) (*clientcmdapi.Config, error) {
	config, err := clientcmd.Load(text)
	if err != nil {
		return nil, errors.New("it can't be parsed") // The parser's words may quote the Secret.
	}
	for _, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, errors.New("it names a file in certificate-authority; use certificate-authority-data")
		}
	}
	for _, user := range config.AuthInfos {
		switch {
		case user.TokenFile != "":
			return nil, errors.New("it names a file in tokenFile; use token")
		case user.ClientCertificate != "":
			return nil, errors.New("it names a file in client-certificate; use client-certificate-data")
		case user.ClientKey != "":
			return nil, errors.New("it names a file in client-key; use client-key-data")
		case user.Exec != nil:
			return nil, errors.New("it runs a program in exec; use token or client-certificate-data")
		case user.AuthProvider != nil:
			return nil, errors.New("it has an auth-provider; use token or client-certificate-data")
		}
	}
	return config, nil
}
