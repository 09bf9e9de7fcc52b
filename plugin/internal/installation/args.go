package installation

import "strings"

const allowURLFlag = "--allow-url"

// AllowURLArgs returns the server's args for these URLs. The kubelet would take $(NAME) for a variable, and takes $$ for $.
func AllowURLArgs(urls []string) (args []string) {
	for _, url := range urls {
		args = append(args, allowURLFlag+"="+strings.ReplaceAll(url, "$", "$$"))
	}
	return args
}

// keepArgs returns the server's args with the given --allow-url flags in place of its own, if any are given.
func keepArgs(given, live []string) []string {
	if len(given) == 0 {
		return live
	}
	_, others := SplitArgs(live)
	return append(others, given...)
}

// SplitArgs returns the URLs that the server's args allow, and the other args.
func SplitArgs(args []string) (urls, others []string) {
	for n, arg := range args {
		switch url, joined := strings.CutPrefix(arg, allowURLFlag+"="); {
		case joined, n > 0 && args[n-1] == allowURLFlag:
			urls = append(urls, strings.ReplaceAll(url, "$$", "$"))
		case arg != allowURLFlag:
			others = append(others, arg)
		}
	}
	return urls, others
}
