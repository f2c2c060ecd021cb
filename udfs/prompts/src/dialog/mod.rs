//! Operators that label each of the user's turns in a dialogue.

mod labels;
mod turns;

use labels::Labels;

dj_sql_core::operators! {
    mod intensity => analyzer Intensity;
    mod subjects => analyzer Labels<Intent>, analyzer Labels<Sentiment>, analyzer Labels<Topic>;
}
