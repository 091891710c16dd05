// Encoding and decoding of the narrow floats. They must work in constant expressions and in host code, so they cannot
// call a routine; tests/frontend/test_scalars.py tests that they round like the instructions. Plain C++ includes this too.
#pragma once
#include <stdint.h>

namespace ascsim {

constexpr double power_of_two(int exponent) { return __builtin_bit_cast(double, uint64_t(exponent + 1023) << 52); }

// Sign, exponent and mantissa, rounded to nearest even. `max_finite` is the code of the largest finite value.
template <class Storage, int exponent_bits, int mantissa_bits, unsigned max_finite, unsigned overflow, unsigned nan>
struct BinaryFormat {
    using Bits = Storage;
    static constexpr unsigned sign = 1u << (exponent_bits + mantissa_bits);
    static constexpr int min_exponent = exponent_bits == 1 ? 0 : 2 - (1 << (exponent_bits - 1));  // least normal exponent

    static constexpr float decode(unsigned bits) {
        unsigned code = bits & (sign - 1);
        int binade = code >> mantissa_bits ? (code >> mantissa_bits) - 1 : 0;
        float value = code <= max_finite ? float((code - (binade << mantissa_bits)) * power_of_two(binade + min_exponent - mantissa_bits))
                      : code == overflow && code != nan ? __builtin_inff() : __builtin_nanf("");
        return bits & sign ? -value : value;
    }
    static constexpr Bits encode(double value) {
        if (value != value) return nan;
        uint64_t bits = __builtin_bit_cast(uint64_t, value);
        int exponent = int(bits >> 52 & 0x7FF) - 1023, binade = exponent > min_exponent ? exponent - min_exponent : 0;
        int dropped_bits = 52 - mantissa_bits + binade + min_exponent - exponent;
        uint64_t significand = bits << 12 >> 12 | 1ull << 52, code = uint64_t(binade) << mantissa_bits;
        if (dropped_bits < 54) code += (significand + (1ull << (dropped_bits - 1)) - 1 + (significand >> dropped_bits & 1)) >> dropped_bits;
        return Bits((code > max_finite ? overflow : code) | (bits >> 63 ? sign : 0));
    }
};
struct Half : BinaryFormat<uint16_t, 5, 10, 0x7BFF, 0x7C00, 0x7FFF> {};
struct Bfloat16 : BinaryFormat<uint16_t, 8, 7, 0x7F7F, 0x7F80, 0x7FFF> {};
struct E5m2 : BinaryFormat<uint8_t, 5, 2, 0x7B, 0x7C, 0x7F> {};
struct E4m3 : BinaryFormat<uint8_t, 4, 3, 0x7E, 0x7F, 0x7F> {};
struct E2m1 : BinaryFormat<uint8_t, 2, 1, 7, 7, 0> {};  // a pair's value is that of its low half
struct E1m2 : BinaryFormat<uint8_t, 1, 2, 7, 7, 0> {};

struct E8m0 {  // a float's exponent field
    using Bits = uint8_t;
    static constexpr float decode(unsigned bits) { return bits == 0xFF ? __builtin_nanf("") : power_of_two(int(bits) - 127); }
    static constexpr Bits encode(double value) {
        int field = int(__builtin_bit_cast(uint64_t, value) >> 52 & 0x7FF) - 1023 + 127;
        return field < 0 ? 0 : field > 0xFF ? 0xFF : field;
    }
};

struct Hifloat8 {  // a prefix gives the width of the exponent; ties round away from zero
    using Bits = uint8_t;
    static constexpr double decode_magnitude(unsigned code) {
        if (code < 8) return code ? power_of_two(int(code) - 23) : 0;
        int width = code >= 32 ? 1 + code / 32 : code / 16, mantissa_bits = width > 2 ? 5 - width : 3;
        int top = 1 << width >> 1, field = code >> mantissa_bits & ((1 << width) - 1);
        return power_of_two(field & top ? -field : field | top) * (1 + code % (1 << mantissa_bits) * power_of_two(-mantissa_bits));
    }
    static constexpr float decode(unsigned bits) {
        float value = bits == 0x80 ? __builtin_nanf("") : (bits & 0x7F) == 0x6F ? __builtin_inff() : decode_magnitude(bits & 0x7F);
        return bits & 0x80 ? -value : value;
    }
    static constexpr Bits encode(double value) {
        if (value != value) return 0x80;
        unsigned below = 0, above = 0x6F;
        double absolute = value < 0 ? -value : value;
        for (unsigned code = 1; code < 0x80; ++code) {
            if (decode_magnitude(code) <= absolute && decode_magnitude(code) > decode_magnitude(below)) below = code;
            if (decode_magnitude(code) > absolute && decode_magnitude(code) < decode_magnitude(above)) above = code;
        }
        unsigned code = absolute >= (decode_magnitude(below) + decode_magnitude(above)) / 2 ? above : below;
        return Bits(code && value < 0 ? code | 0x80 : code);
    }
};

}  // namespace ascsim
