// The vendor's log and error-report interfaces.
#pragma once

#include <cinttypes>
#include <cstdarg>
#include <cstdio>

#ifndef DLOG_DEBUG
#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3
#endif

extern "C" {
int32_t CheckLogLevel(int32_t module, int32_t level);
void DlogRecord(int32_t module, int32_t level, const char* format, ...);
}

#define ASCSIM_LOG(level, format, ...) DlogRecord(0, level, "[%s:%d]" format, __FILE__, __LINE__, ##__VA_ARGS__)
#define dlog_debug(module, ...) ASCSIM_LOG(DLOG_DEBUG, __VA_ARGS__)
#define dlog_info(module, ...) ASCSIM_LOG(DLOG_INFO, __VA_ARGS__)
#define dlog_warn(module, ...) ASCSIM_LOG(DLOG_WARN, __VA_ARGS__)
#define dlog_error(module, ...) ASCSIM_LOG(DLOG_ERROR, __VA_ARGS__)
#define DlogSub(module, submodule, level, ...) ASCSIM_LOG(level, __VA_ARGS__)
#define AlogCheckDebugLevel CheckLogLevel
#define AlogRecord(module, type, level, ...) DlogRecord(module, level, __VA_ARGS__)

// These repeat a message of the log for the vendor's error manager.
#define REPORT_INNER_ERR_MSG(...) ((void)0)
#define REPORT_PREDEFINED_ERR_MSG(...) ((void)0)
#define REPORT_INNER_ERROR(...) ((void)0)
#define REPORT_CALL_ERROR(...) ((void)0)
#define REPORT_INPUT_ERROR(...) ((void)0)
#define REG_FORMAT_ERROR_MSG(...)
