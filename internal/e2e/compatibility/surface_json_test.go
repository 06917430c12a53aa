package compatibility

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"tfstate/internal/api"
	"tfstate/internal/backup"
	"tfstate/internal/chain"
	"tfstate/internal/cli/doctor"
	"tfstate/internal/cli/importer"
	"tfstate/internal/daemon"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/host/datadir"
)

func servedOpenAPI(t *testing.T, member *harness.Member) *openapi3.T {
	t.Helper()
	spec, err := openapi3.NewLoader().LoadFromData(member.Admin().Want(200, "GET", "/api/v1/openapi.yaml", nil).Body)
	require.NoError(t, err)
	return spec
}

// No parameter or field of the API goes missing. The lines name no schema, so a type may be renamed as long as its JSON stays.
func TestSurfaceOfTheAPI(t *testing.T) {
	t.Parallel()
	found := surface{}
	for path, item := range servedOpenAPI(t, harness.StartMember(t)).Paths.Map() {
		for method, operation := range item.Operations() {
			route := path + " " + method
			for _, param := range slices.Concat(item.Parameters, operation.Parameters) {
				addSchema(found, route+" "+param.Value.In+" "+param.Value.Name, param.Value.Schema)
			}
			if operation.RequestBody != nil {
				addContent(found, route+" request", operation.RequestBody.Value.Content)
			}
			success := operation.Responses.Status(200)
			require.NotNil(t, success, "%s describes no status 200", route)
			reply := success.Value
			addContent(found, route+" reply", reply.Content)
			for name, header := range reply.Headers {
				addSchema(found, route+" reply header "+name, header.Value.Schema)
			}
			if failure := operation.Responses.Default(); failure != nil {
				addContent(found, "failure", failure.Value.Content)
			}
		}
	}
	found.requireRecorded(t, "api")
}

func addContent(found surface, prefix string, content openapi3.Content) {
	for mediaType, media := range content {
		found.add("%s is %s", prefix, mediaType)
		addSchema(found, prefix+" ", media.Schema)
	}
}

func addSchema(found surface, prefix string, ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	schema := ref.Value
	for _, part := range schema.AllOf {
		addSchema(found, prefix, part)
	}
	if schema.Type != nil && !schema.Type.Is("object") {
		found.add("%s: %s", prefix, schema.Type.Slice()[0])
	}
	for _, value := range schema.Enum {
		found.add("%s may be %v", prefix, value)
	}
	for name, property := range schema.Properties {
		found.add("%s.%s", prefix, name)
		addSchema(found, prefix+"."+name, property)
	}
	// A program may count on a field of a reply that is always there.
	if !strings.Contains(prefix, " request ") {
		for _, name := range schema.Required {
			found.add("%s.%s is always there", prefix, name)
		}
	}
	addSchema(found, prefix+"[]", schema.Items)
	addSchema(found, prefix+".*", schema.AdditionalProperties.Schema)
}

// No key of the chain file goes missing.
func TestSurfaceOfTheChainFile(t *testing.T) {
	t.Parallel()
	found := surface{}
	var addKeys func(prefix string, value gjson.Result)
	addKeys = func(prefix string, value gjson.Result) {
		value.ForEach(func(key, inner gjson.Result) bool {
			if strings.HasSuffix(prefix, "properties") {
				found.add("%s.%s", prefix, key)
			}
			if inner.IsObject() || inner.IsArray() {
				addKeys(prefix+"."+key.String(), inner)
			}
			return true
		})
	}
	addKeys("", gjson.ParseBytes(chain.Schema))
	found.requireRecorded(t, "chain-file")
}

// No field goes missing from the JSON documents that are not replies of the API.
// They are read from their types, because only a rare event fills some fields.
func TestSurfaceOfOtherDocuments(t *testing.T) {
	t.Parallel()
	found := surface{}
	addType(found, "a notification ", reflect.TypeFor[api.Notification]())
	addType(found, "endpoint.json ", reflect.TypeFor[datadir.Endpoint]())
	addType(found, "backup export []", reflect.TypeFor[backup.Exported]())
	addType(found, "backup restore, cluster recover ", reflect.TypeFor[daemon.Rebuilt]())
	addType(found, "chain graph ", reflect.TypeFor[chain.Graph]())
	addType(found, "doctor []", reflect.TypeFor[doctor.Finding]())
	addType(found, "import []", reflect.TypeFor[importer.Result]())
	found.requireRecorded(t, "documents")
}

func addType(found surface, prefix string, typ reflect.Type) {
	switch {
	case typ == reflect.TypeFor[time.Time]():
		found.add("%s: time", prefix)
	case typ.Kind() == reflect.Slice:
		addType(found, prefix+"[]", typ.Elem())
	case typ.Kind() == reflect.Struct:
		for _, field := range reflect.VisibleFields(typ) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" {
				addType(found, prefix+"."+name, field.Type)
			}
		}
	default:
		found.add("%s: %s", prefix, typ.Kind())
	}
}
