"""TLS settings, and why a connection failed: how far it got tells the causes apart."""

import re
import ssl

from kafka import errors

from monitor.config.kafka import KafkaOptions
from monitor.core.errors import MonitorError, UsageError


def tls_context(options: KafkaOptions) -> ssl.SSLContext | None:
    if not options.tls:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = options.ssl_check_hostname
    for name in ("ssl_cafile", "ssl_crlfile", "ssl_certfile", "ssl_keyfile"):
        if (path := getattr(options, name)) and not path.is_file():
            raise UsageError(f"kafka.{name} is {path}, but there is no such file; mend the path")
    if not options.ssl_cafile:
        context.load_default_certs()
    for path in filter(None, [options.ssl_cafile, options.ssl_crlfile]):
        try:
            context.load_verify_locations(path)
        except OSError as error:
            raise UsageError(f"Cannot load {path} for Kafka ({error.strerror}); give a PEM file") from None
    if options.ssl_crlfile:
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    if options.ssl_certfile:
        # With no password at all, OpenSSL would ask for one at the terminal.
        password = options.ssl_password.get_secret_value() if options.ssl_password else ""
        try:
            context.load_cert_chain(options.ssl_certfile, options.ssl_keyfile, password)
        except OSError:
            raise UsageError(
                f"Cannot load the client certificate {options.ssl_certfile} with its key; "
                "check that kafka.ssl_certfile and ssl_keyfile are PEM files that match, and ssl_password"
            ) from None
    return context


def explain(error: BaseException, address: str, advertised: bool, options: KafkaOptions) -> str:
    """Returns one sentence about a request that failed."""
    kafka, protocol = f"Kafka at {address}", f"kafka.security_protocol, which is {options.security_protocol}"
    setting = "the broker's advertised.listeners" if advertised else "kafka.bootstrap_servers"
    match error, error.__context__:
        case MonitorError(), _:
            return str(error)
        case errors.SaslAuthenticationFailedError(), _ if not options.sasl_plain_username:
            return (
                f"{kafka} refused the {options.sasl_mechanism} login; "
                "check that the broker trusts its issuer, and takes its audience and scope"
            )
        case errors.SaslAuthenticationFailedError(), _:
            return (
                f"{kafka} refused the {options.sasl_mechanism} login of {options.sasl_plain_username!r}: "
                "wrong user name or password; check kafka.sasl_plain_username and sasl_plain_password"
            )
        case errors.UnsupportedSaslMechanismError(), _:
            return f"{kafka} does not offer {options.sasl_mechanism}; check kafka.sasl_mechanism"
        case errors.IllegalSaslStateError(), _:
            return f"{kafka} takes no login on this port; check {protocol}"
        case _, ssl.SSLCertVerificationError() as cause:
            return (
                f"The certificate of {kafka} is not trusted ({cause.verify_message.rstrip('.')}); "
                "set kafka.ssl_cafile to its authority's certificate, and use a host name that it lists"
            )
        case _, ssl.SSLError() as cause if re.search("CERTIFICATE|UNKNOWN_CA", str(cause)):
            return f"{kafka} wants a client certificate that it trusts; check kafka.ssl_certfile"
        case (_, OSError()) | (errors.InvalidReceiveError(), _):
            return f"{kafka} closed the connection; if it is running, check {protocol}"
        case (errors.KafkaTimeoutError() | errors.RequestTimedOutError(), _):
            return (
                f"{kafka} did not answer within {options.request_timeout_ms / 1000:g} s; "
                f"check the network, kafka.request_timeout_ms, {setting}, and {protocol}"
            )
        case errors.KafkaConnectionError(), _:
            return f"Cannot reach {kafka} ({_plainly(error)}); start the broker, or check {setting}"
    return f"Cannot use {kafka}: {error}"


def _plainly(error: BaseException) -> str:
    said = str(error).removeprefix("KafkaConnectionError").strip(": ") or "connection lost"
    if "ECONNREFUSED" in said:
        return "connection refused"
    return "unknown host" if "DNS" in said else said
