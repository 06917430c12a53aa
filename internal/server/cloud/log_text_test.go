package cloud

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

func TestAnOverrideIsOfferedOnlyForAPlanThatIsKept(t *testing.T) {
	t.Parallel()
	kept := api.Run{Result: api.RunDenied, Modules: []api.ModuleResult{{Status: api.ModuleDenied}}}
	require.Contains(t, lastWords(kept), "can override")

	plainPlan, apply := kept, kept
	plainPlan.Speculative = true
	apply.Approved = true
	require.Equal(t, "\nError: a policy denies this plan.", lastWords(plainPlan))
	require.Equal(t, "\nError: a policy denies this plan.", lastWords(apply))
}
