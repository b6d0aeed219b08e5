package otelenv

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/setting"
)

const (
	grpcPort   = "4317"
	httpPort   = "4318"
	tracesPath = "/v1/traces"
	unixScheme = "unix"
)

// endpoint is a collector's address, with only the parts that were written. Its scheme is
// http, https, unix or "".
type endpoint struct {
	url.URL
	// resolver is what stands before the host in a gRPC target, such as "dns:///".
	resolver string
}

var (
	resolverPrefix = regexp.MustCompile(`^(dns|passthrough)://[^/]*/`)
	// shortTarget matches gRPC's dns:host:port, and not dns:4317, whose host is dns.
	shortTarget     = regexp.MustCompile(`^(dns|passthrough):(\[|\d*[\pL.-])`)
	trailingComment = regexp.MustCompile(`\s+#.*`)
)

// endpoint reads v. If that fails, it records the error and returns the default.
func (r *reader) endpoint(v variable) endpoint {
	local := endpoint{URL: url.URL{Host: "localhost"}}
	text := setting.Unquote(trailingComment.ReplaceAllString(v.value, ""))
	if text == "" {
		return local
	}
	if socket, ok := strings.CutPrefix(text, unixScheme+":"); ok {
		return endpoint{URL: url.URL{Scheme: unixScheme, Opaque: socket}}
	}
	if strings.Contains(text, "@") {
		r.fail(v, "holds a user name or password; put credentials in OTEL_EXPORTER_OTLP_HEADERS")
		return local
	}
	text = shortTarget.ReplaceAllString(text, "$1:///$2")
	resolver := resolverPrefix.FindString(text)
	if resolver != "" || !strings.Contains(text, "://") {
		text = "//" + text[len(resolver):]
	}
	u, err := url.Parse(text)
	if err != nil || !validHost(u) || !validPort(u.Port()) || resolver != "" && u.Path != "" ||
		u.Scheme != "" && u.Scheme != "http" && u.Scheme != "https" {
		shown, _, _ := strings.Cut(v.value, "?")
		r.fail(v, "is %.100q; use host:port, http://host:port or https://host:port", shown)
		return local
	}
	return endpoint{*u, resolver}
}

// validHost refuses a host that is partly a mistyped scheme, as in http:host:4317 or http:/host.
func validHost(u *url.URL) bool {
	if strings.Contains(u.Hostname(), ":") {
		_, err := netip.ParseAddr(u.Hostname())
		return err == nil
	}
	return u.Hostname() != "" && (u.Scheme != "" || u.Path == "" || !strings.HasSuffix(u.Host, ":"))
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && n > 0
}

// isLocal reports whether a connection stays on this host. Dialling 0.0.0.0 reaches loopback.
func (e *endpoint) isLocal() bool {
	ip := net.ParseIP(e.Hostname())
	return strings.EqualFold(e.Hostname(), "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

// suggestsHTTP goes by the port before the path, which gRPC ignores.
func (e *endpoint) suggestsHTTP() bool {
	if e.resolver != "" || e.Port() == grpcPort {
		return false
	}
	return e.Port() == httpPort || strings.HasSuffix(strings.TrimSuffix(e.Path, "/"), tracesPath)
}

// address is for [Destination.Address].
func (e *endpoint) address(overHTTP bool) string {
	port := grpcPort
	switch {
	case e.Scheme == unixScheme:
		return ""
	case e.Scheme == "http":
		port = "80"
	case e.Scheme == "https":
		port = "443"
	case overHTTP:
		port = httpPort
	}
	return net.JoinHostPort(e.Hostname(), cmp.Or(e.Port(), port))
}

// target is for [Destination.Target].
func (e *endpoint) target() string {
	switch {
	case e.Scheme == unixScheme:
		return unixScheme + ":" + e.Opaque
	case e.resolver != "":
		return e.resolver + e.address(false)
	default:
		return ""
	}
}

// tracesPath returns where HTTP requests go. An endpoint that is for traces alone is a whole
// URL. Even its lack of a path is obeyed, if a variable also set the protocol.
func (e *endpoint) tracesPath(forTraces, protocolSet bool) string {
	base := strings.TrimSuffix(e.Path, "/")
	switch {
	case forTraces && base != "":
		return e.Path
	case forTraces && protocolSet && (e.Scheme != "" || e.Path != ""):
		return "/"
	default:
		return strings.TrimSuffix(base, tracesPath) + tracesPath
	}
}
