// Package auth says who a caller is and what they may do.
//
// Begin with Caller, which every operation takes as an argument and asks for the right that it needs.
// A Caller comes from one of these:
//
//   - Tokens, which are in the store and hold on every member. Each run of a submitted chain gets one too.
//   - Local, a token that only one member knows.
//   - BasicFile, a file of users and passwords.
//   - Package federated, for JWTs, single sign-on and client certificates.
//
// Sessions stand for one of those, so that a person can log in and out.
//
// Package acl is the language of grants, and package audit records what callers have changed.
package auth
