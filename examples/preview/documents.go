package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
)

// toText decodes UTF-8, or UTF-16 that has a byte-order mark.
func toText(data []byte) (string, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return "", fmt.Errorf("save it as UTF-8 or UTF-16: %w", err)
	}
	// apimachinery's reader misses a separator after a bare CR, and can miss a last line that has no end.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)) + "\n", nil
}

// documents yields each document of text as JSON, or what is wrong with it.
func documents(text string) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		sections := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
		for {
			section, err := sections.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			var found []json.RawMessage
			if err == nil {
				found, err = decodeSection(section)
			}
			for _, document := range found {
				if !yield(document, nil) {
					return
				}
			}
			if err != nil && !yield(nil, err) {
				return
			}
		}
	}
}

// decodeSection reads what lies between two separators as kubectl does: one YAML
// document, or any number of JSON ones. That decoder lets the last of a repeated
// key win and stops at "...", so a strict one checks that it dropped nothing.
func decodeSection(section []byte) (found []json.RawMessage, _ error) {
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(section), len(section))
	for unchecked := section; ; {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return found, err
		}
		var err error
		if rest, verbatim := bytes.CutPrefix(bytes.TrimSpace(unchecked), document); verbatim && len(document) > 0 && document[0] == '{' {
			unchecked, err = rest, checkJSON(document)
		} else {
			err = checkYAML(unchecked)
		}
		if err != nil {
			return found, err
		}
		found = append(found, document)
	}
}

const separateThem = "if these are two manifests, put a line with --- between them"

func checkJSON(document []byte) error {
	repeated, err := strictjson.UnmarshalStrict(document, new(any), strictjson.DisallowDuplicateFields)
	return errors.Join(append(repeated, err)...)
}

func checkYAML(text []byte) error {
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	var repeated *yamlv3.TypeError
	switch err := decoder.Decode(new(any)); {
	case errors.As(err, &repeated):
		return fmt.Errorf("%s: %s", repeated.Errors[0], separateThem)
	case err != nil && !errors.Is(err, io.EOF):
		return err
	}
	if err := decoder.Decode(new(any)); !errors.Is(err, io.EOF) {
		return errors.New("text follows the end of the document: " + separateThem)
	}
	return nil
}
