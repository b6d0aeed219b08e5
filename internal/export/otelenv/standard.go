package otelenv

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

// inStandardForm reports whether OpenTelemetry's own exporter can parse every
// OTEL_EXPORTER_OTLP_* variable as it stands, including those that are overridden.
func inStandardForm() bool {
	for _, prefix := range []string{otlpPrefix, tracesPrefix} {
		raw := func(suffix string) string { return strings.TrimSpace(os.Getenv(prefix + suffix)) }
		for suffix, parses := range map[string]func(string) bool{
			"ENDPOINT": func(text string) bool {
				_, err := url.Parse(text)
				return err == nil
			},
			"TIMEOUT": func(text string) bool {
				_, err := strconv.ParseUint(text, 10, 31)
				return err == nil
			},
			"HEADERS": func(text string) bool {
				return !slices.ContainsFunc(strings.Split(text, ","), func(entry string) bool {
					_, _, ok := parseHeader(entry, grpcHeaderName.MatchString)
					return !ok
				})
			},
			"CERTIFICATE": func(path string) bool {
				pem, err := os.ReadFile(path)
				return err == nil && x509.NewCertPool().AppendCertsFromPEM(pem)
			},
			"CLIENT_CERTIFICATE": func(path string) bool {
				_, err := tls.LoadX509KeyPair(path, raw("CLIENT_KEY"))
				return err == nil
			},
		} {
			if text := raw(suffix); text != "" && !parses(text) {
				return false
			}
		}
	}
	return true
}
