// Package controllers reconciles the example's Database and PooledApp. Each
// controller fills one of the library's types from its own, and has ctrlkit sync it.
package controllers
