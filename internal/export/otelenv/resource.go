package otelenv

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
)

// Attributes returns what OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES give. The
// service is named service if they do not name it, unless that is "".
func Attributes(ctx context.Context, service string) ([]attribute.KeyValue, error) {
	r := &reader{mended: map[string]string{}}
	r.get("OTEL_SERVICE_NAME")
	r.get("OTEL_RESOURCE_ATTRIBUTES")
	var opts []resource.Option
	if service != "" {
		opts = append(opts, resource.WithAttributes(attribute.String("service.name", service)))
	}
	var res *resource.Resource
	var err error
	if withEnv(r.mended, func() { res, err = resource.New(ctx, append(opts, resource.WithFromEnv())...) }); err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES is not a list of key=value: %q", err.Error())
	}
	return res.Attributes(), nil
}
