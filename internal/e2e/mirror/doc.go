// Package mirror tests the mirror and the module registry, with both engines. All that stands for the internet is on loopback.
package mirror
