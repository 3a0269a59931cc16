// Package serial lets a test harness ask every Sync under it to make one write at
// a time, whatever wraps its client, so that a history can be played again.
package serial

import "context"

type key struct{}

// Require returns a context under which writes are serial.
func Require(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// Required reports whether ctx comes from [Require].
func Required(ctx context.Context) bool { return ctx.Value(key{}) != nil }
