package endpoint

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// AllowedURLs is what the administrator lets steps call: each URL, and the paths below it.
// The zero value allows nothing. It is the value of a flag that may be repeated.
type AllowedURLs struct{ prefixes []*url.URL }

// Set adds a URL.
func (a *AllowedURLs) Set(text string) error {
	prefix, err := ParseURL(text)
	switch {
	case err != nil:
		return err
	case prefix.RawQuery != "":
		return errors.New("must have no query")
	case strings.Contains(text, "*"):
		return errors.New("must have no wildcard: it allows every path below its own")
	}
	a.prefixes = append(a.prefixes, prefix)
	return nil
}

func (a *AllowedURLs) String() string {
	var texts []string
	for _, prefix := range a.prefixes {
		texts = append(texts, prefix.String())
	}
	return strings.Join(texts, " ")
}

// Type names the flag's value in the help.
func (a *AllowedURLs) Type() string { return "url" }

// Wildcard stands in a URL for a value that isn't known yet, such as a Node's name. No host can have it.
const Wildcard = "\x00"

// Allows reports whether a URL may be called.
func (a *AllowedURLs) Allows(u *url.URL) bool {
	return checkURL(u) == nil && a.covers(u, func(allowed, got string) bool { return allowed == got })
}

// CheckPattern returns an error if no values in place of a URL's Wildcards can make it an allowed one.
func (a *AllowedURLs) CheckPattern(u *url.URL) error {
	if a.covers(u, func(allowed, got string) bool { return allowed == got || strings.Contains(got, Wildcard) }) {
		return nil
	}
	return notAllowed(u)
}

func (a *AllowedURLs) covers(u *url.URL, same func(allowed, got string) bool) bool {
	got := segments(u)
	return slices.ContainsFunc(a.prefixes, func(prefix *url.URL) bool {
		allowed := segments(prefix)
		return origin(prefix) == origin(u) && len(got) >= len(allowed) && slices.EqualFunc(allowed, got[:len(allowed)], same)
	})
}

// notAllowed leaves out the query, which may contain a key.
func notAllowed(u *url.URL) error {
	return fmt.Errorf("%s://%s%s isn't allowed by the server's --allow-url", u.Scheme, u.Host, strings.ReplaceAll(u.Path, Wildcard, "…"))
}

// segments splits before it decodes: to many servers, /a%2Fb isn't below /a.
func segments(u *url.URL) []string {
	all := strings.Split(strings.TrimSuffix(u.EscapedPath(), "/"), "/")
	for i := range all {
		all[i], _ = url.PathUnescape(all[i]) // EscapedPath is valid.
	}
	return all
}

// ParseURL reads a URL that is safe to compare with the allowed ones. Its errors don't repeat the text, which may contain a password.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, errors.New("must be a URL, with placeholders only in its path and query")
	}
	// With a space or an ü in it, net/url would encode the decoded path afresh, and so turn a value's %2F into a /.
	if u.RawPath != "" && u.EscapedPath() != u.RawPath {
		parts := strings.Split(u.RawPath, "/")
		for i, part := range parts {
			decoded, _ := url.PathUnescape(part) // Parse has checked it.
			parts[i] = url.PathEscape(decoded)
		}
		u.RawPath = strings.Join(parts, "/")
	}
	return u, checkURL(u)
}

func checkURL(u *url.URL) error {
	switch {
	case u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return errors.New("must begin with http:// or https:// and a host")
	case u.User != nil:
		return errors.New("must have no user or password: put them in a Secret")
	case u.Fragment != "":
		return errors.New("must have no fragment")
	case climbs(u.Path):
		return errors.New("must have no . or .. in its path")
	}
	return nil
}

// climbs reports whether some server would find a dot segment in a decoded path. Servers differ in how they
// clean one, so it is refused: some take \ for /, drop what follows a ; or decode again behind a proxy.
func climbs(path string) bool {
	decodeAgain := strings.NewReplacer("%25", "%", "%2e", ".", "%2f", "/", "%5c", `\`, "%3b", ";")
	for path = strings.ToLower(path); decodeAgain.Replace(path) != path; {
		path = decodeAgain.Replace(path)
	}
	return slices.ContainsFunc(strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' }), func(segment string) bool {
		segment, _, _ = strings.Cut(segment, ";")
		return segment == "." || segment == ".."
	})
}
