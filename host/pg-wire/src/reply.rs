//! What a server sends.

use crate::Message;

#[derive(Clone, Copy, PartialEq)]
pub enum Reply {
    Authentication,
    BackendKey,
    ParameterStatus,
    /// ParseComplete, BindComplete, CloseComplete or NoData.
    Acknowledgement,
    RowDescription,
    DataRow,
    CommandComplete,
    EmptyQuery,
    PortalSuspended,
    CopyIn,
    CopyBoth,
    CopyData,
    Error,
    Notice,
    Notification,
    Ready,
    Other,
}

impl Reply {
    pub fn of(message: &Message) -> Self {
        match message.tag {
            b'R' => Self::Authentication,
            b'K' => Self::BackendKey,
            b'S' => Self::ParameterStatus,
            b'1' | b'2' | b'3' | b'n' => Self::Acknowledgement,
            b'T' => Self::RowDescription,
            b'D' => Self::DataRow,
            b'C' => Self::CommandComplete,
            b'I' => Self::EmptyQuery,
            b's' => Self::PortalSuspended,
            b'G' => Self::CopyIn,
            b'W' => Self::CopyBoth,
            b'd' => Self::CopyData,
            b'E' => Self::Error,
            b'N' => Self::Notice,
            b'A' => Self::Notification,
            b'Z' => Self::Ready,
            _ => Self::Other,
        }
    }
}
