package decode

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A redactedError has a text that quotes nothing. Its cause may.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

func redact(err error, data []byte) error {
	if err == nil {
		return nil
	}
	text := describe(err, data)
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) && mismatch.Field != "" {
		text = mismatch.Field + ": " + text
	}
	return &redactedError{text, err}
}

// describe words the error of decoding data so that it quotes none of it.
// Templates and patches hold passwords, and errors end up in logs and conditions.
func describe(err error, data []byte) string {
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.As(err, &mismatch):
		kind, _, hasValue := strings.Cut(mismatch.Value, " ")
		if hasValue {
			kind += " that does not fit"
		}
		return fmt.Sprintf("got a JSON %s, want %s", kind, mismatch.Type)
	case !bytes.ContainsAny(data, "{[") && spoilOversized(data) != nil:
		return errOversized.Error()
	case errors.Is(err, resource.ErrFormatWrong), errors.Is(err, resource.ErrNumeric), errors.Is(err, resource.ErrSuffix),
		errors.As(err, new(base64.CorruptInputError)):
		return err.Error()
	case errors.As(err, new(*time.ParseError)):
		return "a time must be written as in 2006-01-02T15:04:05Z"
	case strings.HasPrefix(err.Error(), "time: "): // ParseDuration has no error type
		return "a duration must be written as in 1h30m"
	case !json.Valid(data):
		return "is not valid JSON"
	}
	return "the field's type refuses the value" // and may have quoted it
}
