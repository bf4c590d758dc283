"""Mail and the many other services that Apprise knows."""

from monitor.alerts.message import Message
from monitor.config.channels import AppriseSettings
from monitor.core.errors import UsageError
from monitor.notify.channels import text
from monitor.notify.channels.base import Channel, NotSent, silence


class Apprise(Channel):
    def __init__(self, name: str, settings: AppriseSettings) -> None:
        import apprise

        silence("apprise", "urllib3", "requests_oauthlib", "oauthlib")
        asset = apprise.AppriseAsset(async_mode=False)
        # One service a channel, or the retry for one that failed would repeat the message to the others.
        service = apprise.Apprise.instantiate(settings.url.get_secret_value().strip(), asset=asset)
        if service is None:
            raise UsageError(
                f"channels.{name}.url is not an address that Apprise knows; "
                "give one such as mailtos://USER:PASSWORD@example.com?to=oncall@example.com"
            )
        self._apprise = apprise.Apprise(service, asset=asset)

    def send(self, message: Message) -> None:
        if message.is_update:
            return
        notice = message.notice
        sent = self._apprise.notify(
            title=text.headline(notice, 200),
            body="\n".join([text.line(notice.alert["summary"]), *text.details(notice), *text.footer(notice)]),
            body_format="text",  # so that Apprise escapes it for a service that reads HTML or Markdown
            notify_type="success" if not notice.firing else "failure" if notice.urgent else "warning",
        )
        if not sent:
            raise NotSent("Apprise could not deliver it; `apprise -vv -b test URL` shows why")
