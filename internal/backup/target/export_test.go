package target

// OpenWithListLimit saves a test from making millions of objects.
var OpenWithListLimit = open
