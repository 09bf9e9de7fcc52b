package terminal

// Style is the parameter of an ANSI graphic rendition.
type Style string

// The styles. None is ever the only signal: the words say the same.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Painter colours text if it is true, and otherwise leaves it alone.
type Painter bool

// Paint styles text that is already escaped.
func (p Painter) Paint(style Style, text string) string {
	if !p || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
