"""The rest of the C++ API, `AscendC`: copies, sync and tensor-level instructions."""

from ascsim.api.instructions import namespaces

namespaces.install_attributes(globals())
