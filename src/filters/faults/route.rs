//! `/faults`, which lists, adds and clears faults while weir runs.

use std::sync::Arc;
use std::time::Instant;

use hyper::header::{CONTENT_TYPE, ORIGIN};
use hyper::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Faults;
use super::fault::Fault;
use crate::admin::{Answer, Call};

const MOST_FAULTS: usize = 64;
const JSON: &str = "application/json";

type Refusal = (StatusCode, String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Addition {
    fault: String,
}

pub(super) fn answer(faults: &Faults, call: &Call<'_>) -> Answer {
    let whole = |status, body: Value| Answer::Whole {
        status,
        content_type: JSON,
        body: format!("{body}\n"),
    };
    match check_caller(faults, call).and_then(|()| act(faults, call)) {
        Ok(concerned) => {
            let described = concerned.iter().map(|fault| fault.describe(Instant::now()));
            whole(StatusCode::OK, json!({ "faults": Vec::from_iter(described) }))
        }
        Err((status, why)) => whole(status, json!({ "error": why })),
    }
}

fn check_caller(faults: &Faults, call: &Call<'_>) -> Result<(), Refusal> {
    let headers = call.request.headers();
    // A browser sets one of these on a page's requests, and a page cannot take them off.
    let is_from_page = headers.contains_key(ORIGIN)
        || headers.get("sec-fetch-site").is_some_and(|site| site != "none");
    let why = if !call.is_local || is_from_page {
        "/faults answers only programs on weir's own machine"
    } else if !faults.may_change {
        "faults cannot be listed or changed here: start weir with --enable-faults"
    } else {
        return Ok(());
    };
    Err((StatusCode::FORBIDDEN, why.to_owned()))
}

fn act(faults: &Faults, Call { request, .. }: &Call<'_>) -> Result<Vec<Arc<Fault>>, Refusal> {
    let bad = |why: &str| (StatusCode::BAD_REQUEST, why.to_owned());
    match (request.method(), request.uri().query()) {
        (&Method::GET, _) => Ok(faults.list()),
        (&Method::POST, _) => {
            let kind = request.headers().get(CONTENT_TYPE);
            let is_json = kind.is_some_and(|kind| kind.as_bytes().starts_with(JSON.as_bytes()));
            let addition =
                serde_json::from_slice::<Addition>(request.body()).ok().filter(|_| is_json);
            let shape = r#"send {"fault": "KIND KEY=VALUE"} with Content-Type: application/json"#;
            let spec = addition
                .ok_or_else(|| bad(shape))?
                .fault
                .parse()
                .map_err(|why: String| bad(&why))?;
            if faults.list().len() >= MOST_FAULTS {
                return Err(bad(&format!("weir holds at most {MOST_FAULTS} faults: clear some")));
            }
            Ok(vec![faults.add(spec)])
        }
        (&Method::DELETE, None) => Ok(faults.clear(None)),
        (&Method::DELETE, Some(query)) => {
            let id = query.strip_prefix("id=").and_then(|id| id.parse().ok());
            let id: u64 = id.ok_or_else(|| bad("write ?id=N, or nothing to clear all"))?;
            let cleared = Some(faults.clear(Some(id))).filter(|cleared| !cleared.is_empty());
            cleared.ok_or((StatusCode::NOT_FOUND, format!("there is no fault {id}")))
        }
        _ => Err((StatusCode::METHOD_NOT_ALLOWED, "use GET, POST or DELETE".to_owned())),
    }
}
