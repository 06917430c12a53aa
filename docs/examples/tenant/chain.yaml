# yaml-language-server: $schema=../../../internal/chain/schema.json
# One file for every tenant in tenants.json:
#   tfstate chain apply . --instance acme --var tenant=acme
apiVersion: tfstate/v1
name: tenant
modules:
  - name: lookup                # creates nothing
    path: ./lookup
  - name: create
    path: ./create
  - name: initialise            # a real one configures its provider with create's endpoint
    path: ./initialise
    secrets:
      admin_password: {length: 24}
  - name: web
    path: ./project
    args: {project: web}
  - name: analytics
    path: ./project
    args: {project: analytics}
    needs: [initialise]         # so it runs beside web
