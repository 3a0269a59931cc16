package standin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
)

// Tags maps the full name of an image to the one under which it is reported.
type Tags map[string]string

// With returns a copy of t in which others are further names of the image first.
func (t Tags) With(first string, others ...string) Tags {
	next := Tags{}
	maps.Copy(next, t)
	for _, other := range others {
		next[fullImageName(other)] = t.reported(first)
	}
	return next
}

func (t Tags) reported(image string) string {
	image = fullImageName(image)
	return cmp.Or(t[image], image)
}

// fullImageName spells an image as container runtimes report it, which trips up
// code that compares the status with the spec.
func fullImageName(image string) string {
	host, _, hasPath := strings.Cut(image, "/")
	if !hasPath {
		image = "docker.io/library/" + image
	} else if !strings.ContainsAny(host, ".:") && host != "localhost" {
		image = "docker.io/" + image
	}
	if !strings.Contains(image[strings.LastIndex(image, "/"):], ":") {
		image += ":latest"
	}
	return image
}

func imageID(image string) string {
	if strings.Contains(image, "@") {
		return image
	}
	return fmt.Sprintf("%s@sha256:%x", image[:strings.LastIndex(image, ":")], sha256.Sum256([]byte(image)))
}
