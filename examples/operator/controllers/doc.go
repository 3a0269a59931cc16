// Package controllers reconciles the example's Database and PooledApp. Each
// controller fills one of the library's types from its own, calls Sync, and
// publishes the status that comes back.
package controllers
