package decode

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// withoutValue rewords the error of decoding data so that it quotes none of it.
// Templates and patches hold passwords, and errors end up in logs and conditions.
func withoutValue(err error, data []byte) error {
	var mismatch *json.UnmarshalTypeError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &mismatch):
		bare := *mismatch
		if kind, _, hasValue := strings.Cut(bare.Value, " "); hasValue {
			bare.Value = kind + " that does not fit"
		}
		return &bare
	case errors.Is(err, resource.ErrFormatWrong), errors.Is(err, resource.ErrNumeric), errors.Is(err, resource.ErrSuffix),
		errors.As(err, new(base64.CorruptInputError)):
		return err
	case errors.As(err, new(*time.ParseError)):
		return errors.New("a time must be written as in 2006-01-02T15:04:05Z")
	case strings.HasPrefix(err.Error(), "time: "): // ParseDuration has no error type
		return errors.New("a duration must be written as in 1h30m")
	case !json.Valid(data):
		return errors.New("is not valid JSON")
	}
	return errors.New("the field's type refuses the value") // and may have quoted it
}
