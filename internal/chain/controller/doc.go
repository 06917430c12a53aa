// Package controller keeps submitted chains applied, and moves every run through its stages. It never runs Terraform:
// it decides which instances need a run, and workers claim those runs.
//
// All that is known of an instance is in one record, and every step replaces that record on the condition that it
// is unchanged. So a step happens once, whichever member takes it and however often it is tried.
//
// Begin with instanceRecord in records.go, and then follow the life of a run:
//
//	submit.go, rights.go     a person submits a chain; safeguards.go has what only an administrator may change
//	controller.go, facts.go  the leader goes through the records, and gathers the facts about each
//	decide.go                a pure function says which run is due
//	claim.go                 a worker takes that run; in local.go, a person begins one on their own machine
//	work.go, log.go          the run sends heartbeats and its log
//	check.go, verdict.go     it asks whether a plan may be applied, and a pure function answers
//	finish.go, conclude.go   the run ends, and a pure function says what follows
//	plan.go, approve.go      a person reads the plans that it has left, and approves or rejects them
//	manage.go, delete.go     a person cancels, retries, pauses or deletes; once.go has the options of a retry
//	follow.go, commit.go     a file in git is submitted at each commit, which follower.go notices
//	speculative.go           a branch is planned beside all that; proposal.go does so for a pull request
//	remote.go                a user's terraform or tofu has a workspace planned and applied
//	apart.go                 a local or a speculative run ends
//	format.go                the first release is kept from what it would misread
//	status.go, view.go       people read what has happened, and in document.go what was submitted
package controller
