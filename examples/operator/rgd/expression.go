package rgd

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

var fieldReference = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*(\[\d+\])*)+$`)

// A part of a string is literal text, or one ${...} and the keys that it names.
type part struct {
	text      string
	reference []string
}

// parse quotes none of text in its errors, since it may be a password.
func parse(text string) (parts []part, err error) {
	for text != "" {
		literal, rest, opened := strings.Cut(text, "${")
		if literal != "" {
			parts = append(parts, part{text: literal})
		}
		if !opened {
			break
		}
		expression, rest, closed := strings.Cut(rest, "}")
		if !closed {
			return nil, errors.New("a ${ is not closed")
		}
		if expression = strings.TrimSpace(expression); !fieldReference.MatchString(expression) {
			return nil, errors.New("an expression is not supported: only field references are, such as ${id.metadata.name}")
		}
		keys := strings.FieldsFunc(expression, func(r rune) bool { return strings.ContainsRune(".[]", r) })
		parts, text = append(parts, part{"${" + expression + "}", keys}), rest
	}
	return parts, nil
}

// mapStrings copies decoded JSON, with each string value replaced by what f makes of it.
func mapStrings(value any, path *field.Path, f func(string, *field.Path) (any, error)) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return f(value, path)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			if list[i], err = mapStrings(item, path.Index(i), f); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		object := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if object[key], err = mapStrings(value[key], path.Child(key), f); err != nil {
				return nil, err
			}
		}
		return object, nil
	}
	return value, nil
}

// A scope is the objects that expressions can refer to, by ID.
type scope map[string]any

// substitute keeps the type of a reference that is the whole string. What it
// puts in is never parsed again, so an instance cannot smuggle in an expression.
func (s scope) substitute(text string, at *field.Path) (any, error) {
	parts, err := parse(text)
	var out strings.Builder
	for _, p := range parts {
		if p.reference == nil {
			out.WriteString(p.text)
			continue
		}
		value := s.lookUp(p.reference)
		if value == nil {
			return nil, fmt.Errorf("%s has no value: %w", p.text, reconcilekit.ErrNotYet)
		}
		if len(parts) == 1 {
			return runtime.DeepCopyJSONValue(value), nil
		}
		switch value.(type) {
		case map[string]any, []any:
			return nil, fmt.Errorf("%s: %s is a list or an object, and cannot be part of a string", at, p.text)
		}
		fmt.Fprint(&out, value)
	}
	return out.String(), err
}

func (s scope) lookUp(keys []string) any {
	var value any = map[string]any(s)
	for _, key := range keys {
		list, _ := value.([]any)
		object, _ := value.(map[string]any)
		if i, err := strconv.Atoi(key); err == nil && i < len(list) {
			value = list[i]
		} else {
			value = object[key]
		}
	}
	return value
}

func (g *graph) render(id string, known scope) (*unstructured.Unstructured, error) {
	rendered, err := mapStrings(g.templates[id], field.NewPath("template"), known.substitute)
	content, _ := rendered.(map[string]any)
	return &unstructured.Unstructured{Object: content}, err
}

// renderStatus leaves out the fields whose references have no value yet.
func (g *graph) renderStatus(known scope) map[string]any {
	status := map[string]any{}
	for name, template := range g.status {
		if value, err := mapStrings(template, field.NewPath("status", name), known.substitute); err == nil && value != nil {
			status[name] = value
		}
	}
	return status
}
