// Package guides runs the commands of README.md, docs/guide and docs/operate, as a reader would type them.
//
// Each page gets a new home folder, and starts in a folder that has docs/examples, as the top of the repository does.
// Every block of the language sh or console is run, with tofu for terraform and with free ports on 127.0.0.1.
// In a console block, a line that begins with "$ " is a command, and the lines after it are what it must print.
// A line "…" stands for any lines, and "…" within a line for any text. Times, sizes and IDs may differ.
//
// A comment such as <!-- test: fails --> tells the test what the page's prose tells the reader.
// These say how to treat the next block:
//
//	skip REASON  do not run it
//	file NAME    save it as that file
//	background   leave it running, as in a second terminal
//	retry        repeat each command until it passes
//	fails        its commands must fail
//
// These are steps of their own:
//
//	after PAGE                 run that page first
//	run COMMAND                run a command that the page does not show
//	stop                       stop all that runs in the background
//	unplug                     take away the stand-ins for the internet; TestAirGap runs the page that has this
//	replace TEXT with COMMAND  in later commands, put what COMMAND prints in the place of TEXT
//
// To run one page:
//
//	go test ./internal/e2e/guides -run TestPages/guide/locks
package guides
