package otelenv

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"os"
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
	TLS     *tls.Config
	Gzip    bool
	Timeout time.Duration

	headers map[string]string
}

// String describes the destination for people.
func (d *Destination) String() string {
	if strings.HasPrefix(d.Address, "unix:") {
		return d.Address + " (gRPC)"
	}
	scheme := "http://"
	if d.TLS != nil {
		scheme = "https://"
	}
	if d.HTTP {
		return scheme + d.Address + d.Path
	}
	return scheme + d.Address + " (gRPC)"
}

func (r *reader) destination(fallback string) *Destination {
	compression := r.otlp("COMPRESSION")
	d := &Destination{
		HTTP:    r.choice(r.otlp("PROTOCOL"), "grpc", "http/protobuf") != "grpc",
		Gzip:    r.choice(compression, "none", "gzip") == "gzip",
		Timeout: r.timeout(r.otlp("TIMEOUT"), 10_000),
		headers: r.headers(r.otlp("HEADERS")),
	}
	config := r.certificates()
	insecure := r.otlp("INSECURE")
	plaintext := r.flag(insecure)

	v := r.otlp("ENDPOINT")
	if v.value == "" && fallback != "" {
		v = variable{"WithEndpoint's argument", fallback}
	}
	u := r.endpoint(v, d)
	if u == nil {
		return d
	}
	secure := u.Scheme == "https"
	switch {
	case u.Scheme != "":
	case insecure.value != "":
		secure = !plaintext
	default:
		// Nobody said, so go by the signs. Headers are usually credentials.
		secure = config != nil || u.Port() == "443" || len(d.headers) > 0 && !isLoopback(u.Hostname())
	}
	if secure {
		d.TLS = cmp.Or(config, &tls.Config{MinVersion: tls.VersionTLS12})
	}
	return d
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
	if _, err := url.Parse(v.value); err != nil {
		r.mend(v, "http:"+text)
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

// headers quotes nothing in its errors: in a malformed entry any part may be the secret.
func (r *reader) headers(v variable) map[string]string {
	headers := map[string]string{}
	for i, entry := range strings.Split(v.value, ",") {
		if strings.TrimSpace(entry) == "" {
			r.mend(v, "")
			continue
		}
		key, value, found := strings.Cut(entry, "=")
		key = strings.TrimSpace(key)
		value, err := url.PathUnescape(strings.TrimSpace(value))
		switch {
		case !found || !httpguts.ValidHeaderFieldName(key):
			r.fail(v, "entry %d is not name=value", i+1)
		case err != nil || strings.ContainsFunc(value, func(c rune) bool { return c < ' ' || c > '~' }):
			r.fail(v, "entry %d has a value that is not printable, percent-encoded ASCII", i+1)
		default:
			headers[key] = value
		}
	}
	return headers
}

// certificates returns nil if none is given.
func (r *reader) certificates() *tls.Config {
	ca, cert, key := r.otlp("CERTIFICATE"), r.otlp("CLIENT_CERTIFICATE"), r.otlp("CLIENT_KEY")
	if ca.value == "" && cert.value == "" && key.value == "" {
		return nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca.value != "" {
		config.RootCAs = x509.NewCertPool()
		if pem, err := os.ReadFile(ca.value); err != nil {
			r.fail(ca, "cannot be read: %q", err)
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			r.fail(ca, "names %q, which holds no PEM certificate", ca.value)
		}
	}
	switch {
	case strings.Contains(key.value, "PRIVATE KEY"):
		r.fail(key, "holds a key; give the path of its file")
	case (cert.value == "") != (key.value == ""):
		r.fail(cert, "and %s must be set together", key.name)
	case cert.value != "":
		pair, err := tls.LoadX509KeyPair(cert.value, key.value)
		if err != nil {
			r.fail(cert, "and %s do not load: %q", key.name, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}
