// Package harness is what the end-to-end tests share. It builds the real binary, starts servers on free ports,
// runs terraform and tofu against them, and ends every process when its test ends.
//
// A typical test is:
//
//	member := harness.StartMember(t)
//	token := member.CreateToken("ci", "write:*")
//	workspace := member.Workspace("tofu", token, "app", harness.Resource("one"))
//	workspace.Apply()
//	require.Len(t, member.History("app"), 1)
//
// Begin with [Member], which is one server. [Cluster] is several. [HTTPClient] sends single requests,
// [Workspace] runs terraform or tofu, and [Project] runs chains.
//
// Most methods fail the test when something goes wrong. Only the test's own goroutine may do that, so any other
// goroutine must keep to [HTTPClient.Try] and [HTTPClient.Stream], which return their errors.
// Take an element of a list that the product returned with [At], because an index out of range would panic,
// and a panic ends all the tests of a package.
//
// Two environment variables change what is tested:
//
//   - E2E_BINARY is the absolute path of a tfstate to use in place of one built from this checkout.
//     Add -count=1, since go test does not notice when that file is replaced.
//   - E2E_RACE=1 runs every tfstate process under the race detector. go test -race would only watch the tests themselves.
package harness
