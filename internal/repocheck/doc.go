// Package repocheck tests the repository itself: that imports follow the
// layers, and that the manual quotes code that compiles.
package repocheck
