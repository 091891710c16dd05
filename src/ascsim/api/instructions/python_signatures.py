"""The Python calling convention of an overload."""

import keyword

from ascsim.isa.spec.signatures import Parameter, Signature

TYPED_OPERAND_KINDS = ("reg", "ub", "gm", "tensor", "gmtensor")


def list_explicit_types(signature: Signature) -> list[str]:
    """Return the type variables that cannot be deduced from an operand. They are the first arguments of a call."""
    deducible = {parameter.element for parameter in signature.parameters if parameter.kind in TYPED_OPERAND_KINDS}
    used = {parameter.element for parameter in (*signature.parameters, signature.returns) if parameter}
    defaulted = {parameter.name for parameter in signature.template if parameter.default}
    return [
        name for name in signature.type_variables if name not in deducible and (name in used or name not in defaulted)
    ]


def list_optional_types(signature: Signature) -> list[str]:
    """Return the type variables that have a default and cannot be deduced. A keyword may set them."""
    determined = {*list_explicit_types(signature), *(parameter.element for parameter in signature.parameters)}
    return [name for name in signature.type_variables if name not in determined]


def get_python_name(name: str) -> str:
    """Remove the namespace from `name`; `AscendC::Mutex::Lock` becomes `Mutex_Lock`."""
    return name.split("::", 1)[-1].replace("::", "_")


def get_parameter_name(parameter: Parameter) -> str:
    name = parameter.name.lstrip("_")
    return name + "_" * keyword.iskeyword(name)


def get_keyword_parameters(signature: Signature) -> dict[str, Parameter]:
    """Return the non-type template parameters, which are keyword-only, by name."""
    return {get_parameter_name(parameter): parameter for parameter in signature.template if parameter.kind != "type"}


def format_prototype(name: str, signature: Signature) -> str:
    def format_parameter(parameter: Parameter) -> str:
        return get_parameter_name(parameter) + f"={parameter.default}" * bool(parameter.default)

    keyword_only = list(map(format_parameter, get_keyword_parameters(signature).values()))
    parameters = [
        *list_explicit_types(signature),
        *map(format_parameter, signature.parameters),
        *["*"] * bool(keyword_only),
        *keyword_only,
    ]
    return f"{get_python_name(name)}({', '.join(parameters)})"
