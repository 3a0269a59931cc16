// Package ctrlkit runs reconcilekit's planners on controller-runtime.
package ctrlkit
