"""The register instructions of the C++ API, `AscendC::Reg`."""

from ascsim.api.instructions import namespaces

namespaces.install_attributes(globals())
