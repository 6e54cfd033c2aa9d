//! Pools, which here are only handles. The shim knows what they hold.

use std::collections::BTreeSet;
use std::sync::Mutex;

use tightfit_cuda_abi::{
    Code, INVALID_VALUE, LOCATION_DEVICE, Location, Ordinal, PoolProperties, Ptr, Raw, Status,
};
use tightfit_model::MAX_DEVICES;

use crate::device::{check_location, device};
use crate::{initialised, lock, new_handle, require};

const READ_AND_WRITE: u32 = 3;

struct PoolTable {
    /// Default pools are not listed here. A default pool's handle is its device's ordinal plus one.
    created: BTreeSet<Raw>,
    current: [Option<Raw>; MAX_DEVICES],
}

static POOLS: Mutex<PoolTable> =
    Mutex::new(PoolTable { created: BTreeSet::new(), current: [None; MAX_DEVICES] });

pub fn check(pool: Raw) -> Status {
    require(
        (1..=MAX_DEVICES).contains(&pool) || lock(&POOLS).created.contains(&pool),
        INVALID_VALUE,
    )
}

fn default_pool(ordinal: Ordinal) -> Result<Raw, Code> {
    device(ordinal).map(|_| ordinal as Raw + 1)
}

fn current_pool(ordinal: Ordinal) -> Result<Raw, Code> {
    let default = default_pool(ordinal)?;
    Ok(lock(&POOLS).current[ordinal as usize].unwrap_or(default))
}

exports! {
    after initialised;

    cuDeviceGetDefaultMemPool(out: Ptr<Raw>, ordinal: Ordinal) {
        out.set(default_pool(ordinal)?)
    }

    cuDeviceGetMemPool(out: Ptr<Raw>, ordinal: Ordinal) {
        out.set(current_pool(ordinal)?)
    }

    cuDeviceSetMemPool(ordinal: Ordinal, pool: Raw) {
        device(ordinal)?;
        check(pool)?;
        lock(&POOLS).current[ordinal as usize] = Some(pool);
        Ok(())
    }

    cuMemPoolCreate(out: Ptr<Raw>, properties: Ptr<PoolProperties>) {
        check_location(properties.get()?.placement.location)?;
        let pool = new_handle();
        lock(&POOLS).created.insert(pool);
        out.set(pool)
    }

    cuMemPoolDestroy(pool: Raw) {
        let mut pools = lock(&POOLS);
        pools.current = pools.current.map(|current| current.filter(|&other| other != pool));
        require(pools.created.remove(&pool), INVALID_VALUE)
    }

    cuMemPoolTrimTo | cuMemPoolSetAttribute | cuMemPoolSetAccess(pool: Raw) {
        check(pool)
    }

    // Attributes 1 to 3 are switches. The others are sizes, which the shim replaces with the
    // model's.
    cuMemPoolGetAttribute(pool: Raw, which: u32, out: Ptr<u64>) {
        check(pool)?;
        match which {
            // SAFETY: these attributes are `int`s.
            1..=3 => unsafe { out.cast::<i32>() }.set(1),
            4..=8 => out.set(0),
            _ => Err(INVALID_VALUE),
        }
    }

    cuMemPoolGetAccess(out: Ptr<u32>, pool: Raw, location: Ptr<Location>) {
        check(pool)?;
        out.set(if location.get()?.kind == LOCATION_DEVICE { READ_AND_WRITE } else { 0 })
    }
}
