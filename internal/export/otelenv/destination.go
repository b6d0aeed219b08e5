package otelenv

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// Destination is a collector, and how to talk to it.
type Destination struct {
	// HTTP means http/protobuf, and not gRPC.
	HTTP bool
	// Address is host:port. It is empty for a Unix socket.
	Address string
	// Target is what gRPC dials in place of Address, such as unix:///path or dns:///host:port. It is usually empty.
	Target string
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
	if d.Address == "" {
		return d.Target + " (gRPC)"
	}
	if d.HTTP {
		return d.URL().String()
	}
	return d.URL().Scheme + "://" + d.Address + " (gRPC)"
}

func (r *reader) destination(fallback string) *Destination {
	v := r.otlp("ENDPOINT")
	if v.value == "" && fallback != "" {
		v = variable{name: "WithEndpoint's argument", value: fallback}
	}
	e, protocol := r.endpoint(v), r.otlp("PROTOCOL")
	d := &Destination{
		HTTP:     r.speaksHTTP(protocol, e.suggestsHTTP()),
		Gzip:     r.choice(r.otlp("COMPRESSION"), "none", "gzip") == "gzip",
		Timeout:  r.timeout(r.otlp("TIMEOUT"), 10_000),
		Standard: inStandardForm(),
	}
	d.Headers = r.headers(r.otlp("HEADERS"), d.HTTP)
	d.Address, d.Target = e.address(d.HTTP), e.target()
	if d.Target == "" {
		d.Path = e.tracesPath(strings.Contains(v.name, "_TRACES_"), protocol.value != "")
	} else if d.HTTP {
		r.fail(v, "is a gRPC target, but %s asks for HTTP; use http://host:port or https://host:port", protocol.name)
	}

	config, problems := certificates()
	if r.usesTLS(e, config != nil) {
		d.TLS = cmp.Or(config, &tls.Config{MinVersion: tls.VersionTLS12})
		r.errs = append(r.errs, problems...)
		return d
	}
	for _, problem := range problems {
		r.warnings = append(r.warnings, fmt.Errorf("%w; it is not needed, as the endpoint is plaintext", problem))
	}
	return d
}

// usesTLS lets spans leave this host as plaintext only if a setting says so.
func (r *reader) usesTLS(e endpoint, hasCertificate bool) bool {
	insecure := r.otlp("INSECURE")
	plaintext := r.flag(insecure)
	switch {
	case e.Scheme == "https":
		return true
	case e.Scheme == "http" || e.Scheme == unixScheme:
		return false
	case insecure.value != "":
		return !plaintext
	default:
		return hasCertificate || e.Port() == "443" || !e.isLocal()
	}
}

// speaksHTTP takes http/json for http/protobuf, which is served at the same address.
func (r *reader) speaksHTTP(v variable, byDefault bool) bool {
	if protocol := strings.ToLower(setting.Bare(v.value)); strings.HasPrefix(protocol, "http") && protocol != "http/protobuf" {
		r.warn(v, "is %.60q, which is not one of grpc, http/protobuf; using http/protobuf", v.value)
		return true
	}
	choices := []string{"grpc", "http/protobuf"}
	if byDefault {
		slices.Reverse(choices)
	}
	return r.choice(v, choices...) != "grpc"
}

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
