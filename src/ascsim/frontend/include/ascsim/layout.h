// Shapes and strides as nested tuples, and TensorTrait, which combines them with an element type.
#pragma once

namespace AscendC {

template <class... T> using Shape = Std::tuple<T...>;
template <class... T> using Stride = Std::tuple<T...>;
template <class... T> using Coord = Std::tuple<T...>;
template <class... T> constexpr Shape<T...> MakeShape(const T&... sizes) { return {sizes...}; }
template <class... T> constexpr Stride<T...> MakeStride(const T&... strides) { return {strides...}; }
template <class... T> constexpr Coord<T...> MakeCoord(const T&... coordinates) { return {coordinates...}; }

}  // namespace AscendC

namespace ascsim {

template <class T> inline constexpr bool is_tuple = false;
template <class... T> inline constexpr bool is_tuple<std::tuple<T...>> = true;
// Whether the type alone gives the value.
template <class T> inline constexpr bool is_static = std::is_empty_v<T>;
template <class... T> inline constexpr bool is_static<std::tuple<T...>> = (is_static<T> && ...);

template <class Shape>
constexpr size_t count_elements(const Shape& shape)
{
    if constexpr (!is_tuple<Shape>) return shape;
    else return std::apply([](auto... parts) { return (size_t(1) * ... * count_elements(parts)); }, shape);
}

// An integer coordinate for a tuple shape is decomposed with the first axis varying fastest.
template <size_t axis = 0, class Coord, class Shape, class Stride>
constexpr size_t compute_index(const Coord& coord, const Shape& shape, const Stride& stride)
{
    if constexpr (!is_tuple<Shape>) {
        return coord * stride;
    } else if constexpr (axis == std::tuple_size_v<Shape>) {
        return 0;
    } else {
        const auto compute_axis_index = [&](auto coordinate) { return compute_index(coordinate, std::get<axis>(shape), std::get<axis>(stride)); };
        if constexpr (is_tuple<Coord>) {
            return compute_axis_index(std::get<axis>(coord)) + compute_index<axis + 1>(coord, shape, stride);
        } else {
            const size_t size = count_elements(std::get<axis>(shape));
            if (axis + 1 == std::tuple_size_v<Shape> || coord == 0) return compute_axis_index(coord);
            return compute_axis_index(coord % size) + compute_index<axis + 1>(coord / size, shape, stride);
        }
    }
}

}  // namespace ascsim

namespace AscendC {

template <class Coord, class Shape, class Stride>
constexpr auto Crd2Idx(const Coord& coord, const Shape& shape, const Stride& stride)
{
    if constexpr (!ascsim::is_static<std::tuple<Coord, Shape, Stride>>) return ascsim::compute_index(coord, shape, stride);
    else return Std::Int<ascsim::compute_index(Coord{}, Shape{}, Stride{})>{};
}

template <class Shape, class Stride>
struct Layout {
    Shape ascsim_shape;
    Stride ascsim_stride;

    constexpr Layout(const Shape& shape = {}, const Stride& stride = {}) : ascsim_shape(shape), ascsim_stride(stride) {}
    constexpr const Layout& layout() const { return *this; }
    constexpr const Shape& GetShape() const { return ascsim_shape; }
    constexpr const Stride& GetStride() const { return ascsim_stride; }
    template <class Coord>
    constexpr auto operator()(const Coord& coord) const { return Crd2Idx(coord, ascsim_shape, ascsim_stride); }
};

template <class Shape, class Stride>
constexpr Layout<Shape, Stride> MakeLayout(const Shape& shape, const Stride& stride) { return {shape, stride}; }
template <class Coord, class Shape, class Stride>
constexpr auto Crd2Idx(const Coord& coord, const Layout<Shape, Stride>& layout) { return layout(coord); }

template <class T, TPosition position = TPosition::GM, class LayoutType = Layout<Shape<>, Stride<>>>
struct TensorTrait {
    using LiteType = T;
    using LiteLayoutType = LayoutType;
    static constexpr TPosition tPos = position;
    LayoutType ascsim_layout;

    constexpr TensorTrait(const LayoutType& layout = {}) : ascsim_layout(layout) {}
    constexpr LayoutType& GetLayout() { return ascsim_layout; }
    constexpr const LayoutType& GetLayout() const { return ascsim_layout; }
    constexpr void SetLayout(const LayoutType& layout) { ascsim_layout = layout; }
    constexpr auto GetShape() const { return ascsim_layout.GetShape(); }
    constexpr auto GetStride() const { return ascsim_layout.GetStride(); }

    static constexpr uint32_t ascsim_count()
    {
        static_assert(ascsim::is_static<decltype(LayoutType::ascsim_shape)>, "the shape must be made of Std::Int");
        return ascsim::count_elements(LayoutType{}.GetShape());
    }
};

template <class T, TPosition position, class LayoutType>
constexpr TensorTrait<T, position, LayoutType> MakeTensorTrait(const LayoutType& layout) { return {layout}; }

template <class T> struct is_layout : std::false_type {};
template <class Shape, class Stride> struct is_layout<Layout<Shape, Stride>> : std::true_type {};

template <class T>
struct is_tensorTrait : std::false_type {
    using ascsim_element = T;
};
template <class T, TPosition position, class LayoutType>
struct is_tensorTrait<TensorTrait<T, position, LayoutType>> : std::true_type {
    using ascsim_element = T;
};

template <class T>
using PrimT = typename is_tensorTrait<T>::ascsim_element;

}  // namespace AscendC
