package otelenv

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Destination is a collector, and how to talk to it.
type Destination struct {
	// HTTP means http/protobuf, and not gRPC.
	HTTP bool
	// Address is host:port, or a gRPC target that begins "unix:".
	Address string
	// Path is where HTTP requests go.
	Path string
	// TLS is nil for plaintext.
	TLS  *tls.Config
	Gzip bool
	// Timeout limits one request, with its retries through an outage.
	Timeout time.Duration
	// Headers are secrets: never print them.
	Headers map[string]string
	// Standard says that OpenTelemetry's own exporter can read the variables too.
	// It prints any that it cannot, such as 127.0.0.1:4317 or a malformed header.
	Standard bool
}

// URL is where HTTP requests go.
func (d *Destination) URL() *url.URL {
	u := &url.URL{Scheme: "http", Host: d.Address, Path: d.Path}
	if d.TLS != nil {
		u.Scheme = "https"
	}
	return u
}

// String describes the destination for people.
func (d *Destination) String() string {
	if strings.HasPrefix(d.Address, "unix:") {
		return d.Address + " (gRPC)"
	}
	if d.HTTP {
		return d.URL().String()
	}
	return d.URL().Scheme + "://" + d.Address + " (gRPC)"
}

func (r *reader) destination(fallback string) *Destination {
	d := &Destination{
		HTTP:     r.speaksHTTP(r.otlp("PROTOCOL")),
		Gzip:     r.choice(r.otlp("COMPRESSION"), "none", "gzip") == "gzip",
		Timeout:  r.timeout(r.otlp("TIMEOUT"), 10_000),
		Standard: inStandardForm(),
	}
	headers := r.otlp("HEADERS")
	d.Headers = r.headers(headers, d.HTTP)
	config, problems := certificates()
	insecure := r.otlp("INSECURE")
	plaintext := r.flag(insecure)

	v := r.otlp("ENDPOINT")
	if v.value == "" && fallback != "" {
		v = variable{name: "WithEndpoint's argument", value: fallback}
	}
	u := r.endpoint(v, d)
	secure := false
	switch {
	case u == nil:
	case u.Scheme != "":
		secure = u.Scheme == "https"
	case insecure.value != "":
		secure = !plaintext
	default:
		// Nothing says which. These all suggest TLS, as headers are usually credentials.
		secure = config != nil || u.Port() == "443" || headers.value != "" && !isLoopback(u.Hostname())
	}
	if secure {
		d.TLS = cmp.Or(config, &tls.Config{MinVersion: tls.VersionTLS12})
		r.errs = append(r.errs, problems...)
		return d
	}
	for _, problem := range problems {
		r.warnings = append(r.warnings, fmt.Errorf("%w; it is not needed, as the endpoint is plaintext", problem))
	}
	return d
}

// speaksHTTP takes http/json for http/protobuf, which is served at the same address.
func (r *reader) speaksHTTP(v variable) bool {
	if protocol := strings.ToLower(v.value); strings.HasPrefix(protocol, "http") && protocol != "http/protobuf" {
		r.warn(v, "is %.60q, which is not one of grpc, http/protobuf; using http/protobuf", v.value)
		return true
	}
	return r.choice(v, "grpc", "http/protobuf") != "grpc"
}

// endpoint fills in d's address and path. The URL's scheme is "" if none was given.
func (r *reader) endpoint(v variable, d *Destination) *url.URL {
	port := "4317"
	if d.HTTP {
		port = "4318"
	}
	text := cmp.Or(v.value, "localhost")
	if strings.HasPrefix(text, "unix:") && !d.HTTP {
		d.Address = text
		return nil
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, "@"):
		r.fail(v, "holds a user name or password; put credentials in OTEL_EXPORTER_OTLP_HEADERS")
		return nil
	case err != nil || u.Hostname() == "" || !validPort(u.Port()) || u.Scheme != "" && u.Scheme != "http" && u.Scheme != "https":
		shown, _, _ := strings.Cut(v.value, "?")
		r.fail(v, "is %.100q; use host:port, http://host:port or https://host:port", shown)
		return nil
	}
	schemePort := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	d.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), schemePort, port))
	d.Path = strings.TrimSuffix(u.Path, "/") + "/v1/traces"
	if strings.Contains(v.name, "_TRACES_") && (u.Scheme != "" || u.Path != "") {
		d.Path = cmp.Or(u.Path, "/")
	}
	return u
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && n > 0
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// grpcHeaderName is stricter than HTTP's rule.
var grpcHeaderName = regexp.MustCompile(`^[\w.-]+$`)

func (r *reader) headers(v variable, overHTTP bool) map[string]string {
	validName := grpcHeaderName.MatchString
	if overHTTP {
		validName = httpguts.ValidHeaderFieldName
	}
	headers := map[string]string{}
	var bad []int
	for i, entry := range strings.Split(v.value, ",") {
		if name, value, ok := parseHeader(entry, validName); ok {
			headers[name] = value
		} else if strings.TrimSpace(entry) != "" {
			bad = append(bad, i+1)
		}
	}
	r.warnOfEntries(v, bad, "name=value, in printable and percent-encoded ASCII")
	return headers
}

func parseHeader(entry string, validName func(string) bool) (name, value string, ok bool) {
	name, value, found := strings.Cut(entry, "=")
	name = strings.TrimSpace(name)
	value, err := url.PathUnescape(strings.TrimSpace(value))
	printable := !strings.ContainsFunc(value, func(c rune) bool { return c < ' ' || c > '~' })
	return name, value, found && validName(name) && err == nil && printable
}

// certificates returns a nil config only if none is given.
func certificates() (config *tls.Config, problems []error) {
	var r reader
	ca, cert, key := r.otlp("CERTIFICATE"), r.otlp("CLIENT_CERTIFICATE"), r.otlp("CLIENT_KEY")
	if ca.value == "" && cert.value == "" && key.value == "" {
		return nil, nil
	}
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	for _, v := range []variable{ca, cert, key} {
		if strings.Contains(v.value, "-----BEGIN") {
			r.fail(v, "holds PEM text; give the path of its file")
			return config, r.errs
		}
	}
	if ca.value != "" {
		config.RootCAs = x509.NewCertPool()
		if pem, err := os.ReadFile(ca.value); err != nil {
			r.fail(ca, "cannot be read: %q", err)
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			r.fail(ca, "names %q, which holds no PEM certificate", ca.value)
		}
	}
	switch {
	case (cert.value == "") != (key.value == ""):
		r.fail(cert, "and %s must be set together", key.name)
	case cert.value != "":
		pair, err := tls.LoadX509KeyPair(cert.value, key.value)
		if err != nil {
			r.fail(cert, "and %s do not load: %q", key.name, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, r.errs
}
