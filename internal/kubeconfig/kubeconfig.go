// Package kubeconfig reads the kubeconfig of a Cluster's Secret, which is the text of whoever owns the namespace.
package kubeconfig

import (
	"errors"
	"net/url"
	"slices"

	"k8s.io/client-go/rest"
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
		if err := checkAddresses(cluster); err != nil {
			return nil, err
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

// checkAddresses refuses what client-go would. Its own errors quote the address, with any password in it.
func checkAddresses(cluster *clientcmdapi.Cluster) error {
	if _, _, err := rest.DefaultServerUrlFor(&rest.Config{Host: cluster.Server}); err != nil {
		return errors.New("its server isn't a URL or a host and port")
	}
	if proxy, err := url.Parse(cluster.ProxyURL); cluster.ProxyURL != "" && (err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme)) {
		return errors.New("its proxy-url isn't an http, https or socks5 URL")
	}
	return nil
}
