// Package cloud tests the cloud block and backend "remote", with the real terraform and tofu.
package cloud
