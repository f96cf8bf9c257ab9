# Makes Fluent Bit's own HTTP outputs split their requests.

include("${CMAKE_CURRENT_LIST_DIR}/FluentBitEncode.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/FluentBitSignals.cmake")

# Each needs a row in src/destinations/table.rs.
set(FLB_OUTPUT_SPLIT_ADOPTABLE
  http chronicle azure_logs_ingestion splunk datadog loki es opensearch opentelemetry stackdriver
  nrlogs logdna prometheus_remote_write influxdb bigquery)

# The hooks that a plugin must be seen to call, beyond those that all do.
set(FLB_OUTPUT_SPLIT_HOOKS_chronicle decoder_next pack_array raw_to_json)
set(FLB_OUTPUT_SPLIT_HOOKS_opentelemetry decoder_next request_execute any_value key_value
  decode_metrics decode_traces encode_otlp_metrics encode_otlp_traces)
set(FLB_OUTPUT_SPLIT_HOOKS_prometheus_remote_write decode_metrics encode_remote_write)
set(FLB_OUTPUT_SPLIT_HOOKS_influxdb decode_metrics encode_lines note_line)
set(FLB_OUTPUT_SPLIT_HOOKS_stackdriver is_miscounted)

# Sets `out` to the outputs that the user chose and that this build has.
function(flb_output_split_chosen_outputs out)
  string(TOLOWER "${FLB_OUTPUT_SPLIT_OUTPUTS}" chosen)
  string(REGEX MATCHALL "[^,; ]+" chosen "${chosen}")
  if(chosen STREQUAL "all")
    set(chosen ${FLB_OUTPUT_SPLIT_ADOPTABLE})
  elseif(chosen STREQUAL "none")
    set(chosen "")
  endif()
  list(REMOVE_DUPLICATES chosen)

  set(built "")
  foreach(name IN LISTS chosen)
    if(NOT name IN_LIST FLB_OUTPUT_SPLIT_ADOPTABLE)
      list(JOIN FLB_OUTPUT_SPLIT_ADOPTABLE ", " names)
      message(FATAL_ERROR "FLB_OUTPUT_SPLIT_OUTPUTS has '${name}'. It takes all, none, or any of: ${names}")
    endif()
    if(TARGET flb-plugin-out_${name})
      list(APPEND built ${name})
    endif()
  endforeach()
  set(${out} "${built}" PARENT_SCOPE)
endfunction()

function(flb_output_split_adopt)
  flb_output_split_chosen_outputs(outputs)
  message(STATUS "flb-output-split adopts: ${outputs}")
  if(NOT outputs)
    return()
  endif()

  set(adopt "${FLB_OUTPUT_SPLIT_ROOT}/fluent-bit/adopt")
  set(generated "${PROJECT_BINARY_DIR}/flb-output-split")
  list(JOIN outputs ") X(" list)
  file(CONFIGURE OUTPUT "${generated}/flb_split_adopted.h"
    CONTENT "#define FLB_SPLIT_ADOPTED(X) X(${list})\n")
  flb_output_split_add_sources(
    "${adopt}/adopt.c" "${adopt}/attempt.c" "${adopt}/hooks.c" "${adopt}/tenant.c")
  set_property(SOURCE "${adopt}/adopt.c" TARGET_DIRECTORY fluent-bit-static
    PROPERTY INCLUDE_DIRECTORIES "${generated}")

  foreach(name IN LISTS outputs)
    set(plugin flb-plugin-out_${name})
    target_compile_options(${plugin} PRIVATE "-include${adopt}/redirect.h")
    target_compile_definitions(${plugin} PRIVATE FLB_SPLIT_PLUGIN_${name})
    set(hooks return http_do is_muted ${FLB_OUTPUT_SPLIT_HOOKS_${name}})
    list(TRANSFORM hooks PREPEND flb_split_hook_)
    # A plugin that ended its flush, or sent, by any other means would get past us.
    flb_output_split_require_hooks(${plugin} "" ${hooks}
      !flb_output_flush_prepare_destroy !flb_http_do !flb_http_client_request_execute)
  endforeach()

  flb_output_split_add_encoder(${outputs})
  flb_output_split_add_signals(${outputs})

  if("opentelemetry" IN_LIST outputs)
    # The HTTP/2 client compresses by itself.
    flb_output_split_redirect(flb_http_common.c
      flb_gzip_compress=flb_split_hook_gzip_compress
      flb_zstd_compress=flb_split_hook_zstd_compress)
  endif()
endfunction()
