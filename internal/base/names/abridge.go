package names

// Abridge returns s as [Printable] does, cut with an ellipsis if it is over n bytes long.
func Abridge(s string, n int) string {
	if len(s) > n {
		s = Prefix(s, n) + ellipsis
	}
	return Printable(s)
}
