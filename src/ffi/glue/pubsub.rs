//! For the `gcloud_pubsub` output.

use crate::ffi::flb_output_split_body;

/// Forgets what was read from the reply to `body`, so that only the plugin's outcome counts. This
/// is for a refusal that the plugin knows to be no record's fault, such as a missing role.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_forget_reply(body: &mut flb_output_split_body) {
    // SAFETY: the header's rules.
    if let Some(slot) = unsafe { body.slot() } {
        *slot = None;
    }
}
