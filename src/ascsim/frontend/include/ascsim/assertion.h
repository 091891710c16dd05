// As with <cassert>, each inclusion defines `assert` anew. The vendor's also takes a format and its arguments.
#undef assert
#ifdef NDEBUG
#define assert(...) void(0)
#else
#define assert ascendc_assert
#endif
