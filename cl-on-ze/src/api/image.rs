//! Images, which no device has.

use super::prelude::*;
use crate::core::Context;

pub fn get_supported_image_formats(
    context: cl_context,
    _flags: cl_mem_flags,
    _kind: cl_mem_object_type,
    room: cl_uint,
    formats: Out<cl_image_format>,
    count: Out<cl_uint>,
) -> Result<()> {
    Context::lookup(context)?;
    ensure(formats.is_null() || room > 0, CL_INVALID_VALUE)?;
    count.set(0);
    Ok(())
}
