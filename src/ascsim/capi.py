"""The C API, `asc_*`."""

from ascsim.api.instructions import namespaces

namespaces.install_attributes(globals())
