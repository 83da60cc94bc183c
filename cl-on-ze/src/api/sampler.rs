//! Creating and querying samplers.

use super::prelude::*;
use crate::core::{Context, Sampler, SamplerModes};

pub fn create_sampler(
    context: cl_context,
    normalized: bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
) -> Result<cl_sampler> {
    let modes = SamplerModes { normalized, addressing, filter };
    Ok(Sampler::new(Context::lookup(context)?, modes, Vec::new())?.publish())
}

pub fn create_sampler_with_properties(
    context: cl_context,
    properties: In<cl_sampler_properties>,
) -> Result<cl_sampler> {
    let context = Context::lookup(context)?;
    let properties = properties.property_list();
    let (mut normalized, mut addressing, mut filter) = (None, None, None);
    for pair in properties.chunks_exact(2) {
        let setting = match pair[0].try_into() {
            Ok(CL_SAMPLER_NORMALIZED_COORDS) if pair[1] <= 1 => &mut normalized,
            Ok(CL_SAMPLER_ADDRESSING_MODE) => &mut addressing,
            Ok(CL_SAMPLER_FILTER_MODE) => &mut filter,
            _ => {
                return Err(error!(
                    CL_INVALID_VALUE,
                    "sampler_properties",
                    "the property {:#x} is unknown, or cannot be {}",
                    pair[0],
                    pair[1]
                ));
            }
        };
        let value = cl_uint::try_from(pair[1]).map_err(|_| {
            error!(
                CL_INVALID_VALUE,
                "sampler_properties", "the property {:#x} cannot be {}", pair[0], pair[1]
            )
        })?;
        ensure!(
            setting.replace(value).is_none(),
            CL_INVALID_VALUE,
            "sampler_properties",
            "the property {:#x} is given twice",
            pair[0]
        )?;
    }
    let modes = SamplerModes {
        normalized: normalized != Some(CL_FALSE),
        addressing: addressing.unwrap_or(CL_ADDRESS_CLAMP),
        filter: filter.unwrap_or(CL_FILTER_NEAREST),
    };
    Ok(Sampler::new(context, modes, properties)?.publish())
}

pub fn get_sampler_info(
    sampler: cl_sampler,
    name: cl_sampler_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let sampler = Sampler::lookup(sampler)?;
    let reply = match name {
        CL_SAMPLER_REFERENCE_COUNT => answer(sampler.reference_count()),
        CL_SAMPLER_CONTEXT => answer(sampler.context.raw()),
        CL_SAMPLER_NORMALIZED_COORDS => answer(sampler.modes.normalized),
        CL_SAMPLER_ADDRESSING_MODE => answer(sampler.modes.addressing),
        CL_SAMPLER_FILTER_MODE => answer(sampler.modes.filter),
        CL_SAMPLER_PROPERTIES => Answer::list(sampler.properties.iter().copied()),
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}
